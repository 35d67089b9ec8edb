version: "2"

run:
  timeout: 10m

formatters:
  enable: [gofmt]

linters:
  enable: [depguard, errorlint, misspell, nolintlint, revive, unconvert, usestdlibvars, wastedassign]
  settings:
    errorlint:
      comparison: false # readers return io.EOF bare, and comparing it is on the hot path
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: unused-parameter
        - name: error-strings
        - name: redefines-builtin-id
    # Imports point one way: cmd → config → export, targets → loader → its parts → document.
    depguard:
      rules:
        only-the-command-knows-the-targets:
          files: ["**/loader/**", "**/export/**", "**/internal/**", "!**/internal/test*/**", "!$test"]
          deny:
            - pkg: github.com/docload/docload/targets
            - pkg: go.mongodb.org/mongo-driver/v2/mongo
            - pkg: cloud.google.com/go/firestore
        nothing-below-knows-the-settings:
          files: ["**/loader/**", "**/targets/**"]
          deny:
            - pkg: github.com/docload/docload/config
            - pkg: github.com/docload/docload/export
        parts-do-not-know-the-pipeline:
          files: ["**/loader/*/**", "**/internal/**", "!**/internal/testdb/**"]
          deny:
            - pkg: github.com/docload/docload/loader$
        targets-know-only-the-contract:
          files: ["**/targets/**", "!**/targettest/**", "!$test"]
          deny:
            - pkg: github.com/docload/docload/internal/ledger
            - pkg: github.com/docload/docload/loader/format
            - pkg: github.com/docload/docload/loader/source
        the-pipeline-does-not-know-the-network-clients:
          files: ["**/loader/*.go"]
          deny:
            - pkg: github.com/docload/docload/loader/source/remote
        test-servers-stay-out-of-the-product:
          files: ["!$test", "!**/scripts/**", "!**/internal/test*/**"]
          deny:
            - pkg: github.com/docload/docload/internal/testenv
            - pkg: github.com/docload/docload/internal/testdb
  exclusions:
    rules:
      - linters: [errcheck] # closing what was only read loses nothing
        source: '^\s*defer [\w.]+\.Close\(\)'
      - linters: [errcheck]
        source: '^\s*defer os\.RemoveAll\('

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
