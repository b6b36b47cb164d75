"""The probe's side of a stream: what is sent, and what is kept of the replies."""
