# Exponentially correlated heave, worth 5 radians of phase.
radar: ultra_long_cpi
extent_m: [8000, 200]
ships:
  - scatterers: [[0, 0, 0, 1]]
    position_m: [0, 0]
    motion:
      random:
        heave: {deviation_m: 0.115, correlation_s: 40}
