"""What training and the audit both measure in a picture."""
