log: {}
---
stop: {}
