"""Read and adopt cron, systemd, launchd and pm2 jobs."""
