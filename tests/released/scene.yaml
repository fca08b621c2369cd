radar: short_cpi
extent_m: [150, 60]
seed: 5
sea: {wind_mps: 10, direction_deg: 45}
clutter: {scr_db: 20, shape: 2}
ships:
  - scatterers: [[0, 0, 0, 1.0], [12, 2, 5, 4.0], [-10, -2, 1, 2.0]]
    position_m: [10, 5]
    heading_deg: 2
    speed_mps: 3
    motion:
      roll: [{amplitude_deg: 3, period_s: 12, phase_deg: 60}]
