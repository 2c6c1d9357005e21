"""The No-U-Turn sampler, compiled once for all models, in coordinates that remove funnels."""
