radar: {preset: short_cpi, integration_s: 0.4, bandwidth_hz: 60e6}
extent_m: [2400, 700]
sea: {wind_mps: 3, direction_deg: 45, swell: {height_m: 2, period_s: 11, direction_deg: 160}}
clutter: {like: sea, shape: 30}
wakes: true
ships:
  - {hull: cargo, position_m: [800, 450], heading_deg: 35, speed_mps: 10, motion: waves}
  - {hull: patrol, position_m: [-900, -500], heading_deg: 190, speed_mps: 14}
  - {hull: destroyer, position_m: [900, -550]}
