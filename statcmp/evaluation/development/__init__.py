"""One model, fitted to all rows and validated: what a paper on a prediction model needs."""
