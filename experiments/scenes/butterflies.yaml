# Each ship lies ahead of where it is imaged, by the shift that its radial speed causes.
radar: gaofen3_spotlight
extent_m: [1280, 320]
sea: {wind_mps: 11.5, direction_deg: 250}
clutter: {sigma0_db: -24, shape: 6}
ships:
  - {hull: cargo, position_m: [-80, -150], heading_deg: 60, speed_mps: 4, motion: waves}
  - {hull: destroyer, position_m: [620, -150], heading_deg: 120, speed_mps: 5, motion: waves}
  - {hull: cargo, position_m: [80, 150], heading_deg: 105, speed_mps: 6, motion: waves}
  - {hull: destroyer, position_m: [580, 150], heading_deg: 75, speed_mps: 4, motion: waves}
