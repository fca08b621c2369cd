# Three periods in the aperture, so that the ghosts are three cells apart.
radar: long_cpi
extent_m: [2000, 100]
ships:
  - scatterers: [[0, 0, 0, 1]]
    position_m: [0, 0]
    motion:
      heave: [{amplitude_m: 0.08, period_s: 3.333333}]
