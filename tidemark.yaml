# The sources to keep in step. The tidemark command reads this file, and
# `sam build && sam deploy` ships it with the stack. See docs/configuration.md.
corpus: default

# sources:
#   - name: handbook
#     url: s3://acme-docs/handbook        # deploy with SourceBuckets=acme-docs
#     exclude: ["drafts/**"]
#     every: 15m
#     access:
#       - {path: "**", allow: ["group:staff"]}
#       - {path: "hr/**", allow: ["group:hr"]}      # the narrowest rule decides
#       - {path: "public/**", public: true}
#
#   - name: wiki
#     url: notion://
#     token: ${secretsmanager:notion}     # deploy with Secrets=<its ARN>

# groups:
#   - {name: hr, members: [ann@example.com]}
#   - {url: "s3://acme-docs/people.csv"}  # the columns group and member
