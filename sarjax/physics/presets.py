"""Sensors that are known by name."""

import math

from sarjax.physics.radar import Radar, Sensor

OVERSAMPLING = 1.2
"""The paper gives no rates. Its presets sample at 1.2 B in range and 1.2 x 2 V / L in azimuth."""

PRESETS = {
    "short_cpi": Sensor(
        Radar(
            carrier_hz=9.6e9,
            prf_hz=OVERSAMPLING * 2 * 7600.0 / 5.0,
            sample_rate_hz=OVERSAMPLING * 150e6,
            # The focused image does not depend on the pulse's length, and a short one is cheap.
            chirp_rate_hz_per_s=150e6 / 0.5e-6,
            pulse_s=0.5e-6,
            velocity_mps=7600.0,
            antenna_m=5.0,
            integration_s=0.1,
        ),
        altitude_m=600e3,
        incidence=math.radians(30.0),
    ),
    # Fine beam, as flown over Vancouver on 16 June 2002. The incidence puts the scene at 995 km.
    "radarsat1": Sensor(
        Radar(
            carrier_hz=5.3e9,
            prf_hz=1256.98,
            sample_rate_hz=32.317e6,
            chirp_rate_hz_per_s=-0.72135e12,
            pulse_s=41.75e-6,
            velocity_mps=7062.0,
            antenna_m=15.0,
            doppler_centroid_hz=-7055.1,
        ),
        altitude_m=793e3,
        incidence=math.radians(37.2),
    ),
}
