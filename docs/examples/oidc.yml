# Rules for `sfa serve --oidc`. The first that matches a job's token gives its rights.

# A pull request may read everything, and store under its own number for two weeks.
- issuer: https://token.actions.githubusercontent.com
  audience: https://sfa.example.com
  claims:
    repository_id: 123456789
    event_name: pull_request
  read: ['**']
  write: ['pr/{pull_request}/**', 'task/pr/{pull_request}/**']
  maxTtl: 14d
  maxStored: 20G

# A push to the main branch or of a tag may release.
- issuer: https://token.actions.githubusercontent.com
  audience: https://sfa.example.com
  claims:
    repository_id: 123456789
    event_name: push
    ref: [refs/heads/main, 'refs/tags/v*']
  read: ['**']
  write: ['{dist,task/dist,pin/release}/**']
