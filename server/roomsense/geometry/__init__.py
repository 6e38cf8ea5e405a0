"""Arrays in, arrays out. Metres, z up, float32."""
