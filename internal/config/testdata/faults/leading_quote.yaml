tasks:
  a:
    pending: "state" = 1
