"""The experiments of the GLocal-LS-SVM paper (Youssef Ali Amer, PLoS ONE 18(4), 2023)."""
