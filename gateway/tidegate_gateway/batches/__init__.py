"""The gateway's part in runs: ordering them, schedules and notifications. The site does the running."""
