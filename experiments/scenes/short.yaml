# A point at the top of its heave. Table 1's 0.1 s would hardly blur it, so the aperture is longer.
radar: {preset: short_cpi, integration_s: 0.5}
extent_m: [600, 24]
ships:
  - scatterers: [[0, 0, 0, 1]]
    position_m: [0, 0]
    motion:
      heave: [{amplitude_m: 2, period_s: 7}]
