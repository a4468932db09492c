AllCops:
  NewCops: enable
  SuggestExtensions: false
  TargetRubyVersion: 2.6
# `#:` starts an RBS type.
Layout/LeadingCommentSpace:
  Enabled: false
