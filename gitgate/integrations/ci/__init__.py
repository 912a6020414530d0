"""GitHub Actions and GitLab CI: what a job is about, and how it hears the result."""
