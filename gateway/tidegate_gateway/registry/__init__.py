"""Publishing, judging and deploying what users apply."""
