# Turns the events of `go test -json` back into what `go test` prints, with -v if `verbose` is 1.

function field(name,    text, plain, at, code) {
  if (!match($0, "\"" name "\":\"([^\"\\\\]|\\\\.)*\"")) return ""
  text = substr($0, RSTART + length(name) + 4, RLENGTH - length(name) - 5)
  while ((at = index(text, "\\")) > 0) {
    code = substr(text, at + 1, substr(text, at + 1, 1) == "u" ? 5 : 1)
    plain = plain substr(text, 1, at - 1) (code in escaped ? escaped[code] : length(code) == 1 ? code : "?")
    text = substr(text, at + 1 + length(code))
  }
  return plain text
}

function indented(text) {
  gsub(/\n/, "\n    ", text)
  return text == "" ? "" : "    " substr(text, 1, length(text) - 4)
}

BEGIN {
  escaped["n"] = "\n"; escaped["t"] = "\t"; escaped["r"] = "\r"; escaped["u001b"] = "\033"
  escaped["u003c"] = "<"; escaped["u003e"] = ">"; escaped["u0026"] = "&"
}

!/^\{.*"Action":/ { print; next }

{ action = field("Action"); package = field("Package"); test = field("Test"); key = package SUBSEP test }

action == "build-output" { printf "%s", field("Output") | "cat >&2"; built = 1; next }
built { close("cat >&2"); built = 0 }

action == "run" { logged[key] = "" }

action == "output" {
  text = field("Output")
  if (verbose || test == "") {
    if (verbose || text != "PASS\n") shown[package] = shown[package] text
    last[package] = text
  } else if (text ~ /^ *--- FAIL: /) {
    sub(/^ */, "", text)
    logged[key] = text logged[key]
  } else if (text !~ /^(=== [A-Z]+ | *--- (PASS|SKIP): )/) {
    logged[key] = logged[key] text
  }
}

action !~ /^(pass|fail|skip)$/ { next }

test != "" {
  if (action == "fail") {
    parent = test
    while (sub(/\/[^\/]*$/, "", parent) && !((package, parent) in logged)) continue
    if (parent != test && (package, parent) in logged) below[package, parent] = below[package, parent] indented(logged[key] below[key])
    else shown[package] = shown[package] logged[key] below[key]
  }
  delete logged[key]; delete below[key]
  next
}

{
  # What is left was logged by tests that never ended, as after a timeout.
  for (key in logged) if (index(key, package SUBSEP) == 1) { if (action == "fail") printf "%s", logged[key] below[key]; delete logged[key] }
  printf "%s", verbose || action == "fail" ? shown[package] : last[package]
  delete shown[package]
}

END { for (package in shown) printf "%s", shown[package] }
