"""Will this CUDA program run here? The package contains the cuvet command; `python -m cuvet` runs it."""
