log: {}
stop: {}
