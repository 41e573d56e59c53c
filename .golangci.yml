version: "2"

# No timeout is set: in CI the linter runs beside the tests at the lowest priority, and may wait long for a core.

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - copyloopvar
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - misspell
    - nilnesserr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - usestdlibvars
  settings:
    errcheck:
      exclude-functions:
        # After a commit or a failed statement its error says nothing new.
        - (*database/sql.Tx).Rollback
        # Like Close: the handle is of no more use either way.
        - golang.org/x/sys/windows.CloseHandle
        - (*golang.org/x/sys/windows/svc/mgr.Mgr).Disconnect
        # It fails only when the client has gone.
        - (net/http.ResponseWriter).Write
    errorlint:
      errorf: false # %v is how an error is kept out of the chain on purpose
    misspell:
      ignore-rules: [cancelled, cancelling]
    nolintlint:
      require-explanation: true
      require-specific: true
      allow-unused: true # a directive may be needed on one operating system only
    revive:
      rules:
        - name: context-keys-type
        - name: error-naming
        - name: exported
          arguments: [disable-stuttering-check, disable-checks-on-methods]
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: time-equal
        - name: unreachable-code
        - name: waitgroup-by-value
  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests kill processes and cut connections, and expect those calls to fail at times.
      - path: _test\.go$
        linters: [errcheck, rowserrcheck]
      - path: (^|/)(internal|e2e|bench)/
        linters: [revive]
        text: "^exported:"

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
