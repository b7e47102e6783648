"""What a campaign is after: the level, the scores of candidates, and the assessment."""
