"""GSIP (Zhang, Kadam, Liu and Kuo): features that need no training, and boosted trees."""
