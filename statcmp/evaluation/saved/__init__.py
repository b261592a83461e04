"""Reading the predictions and scores that other programs saved, and how they were split."""
