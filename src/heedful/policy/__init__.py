"""Rules as users write them: TOML, CEL, packs and the generic gates."""
