# Read by packaging/release, from the repository's root.
name: lastcall
version: ${VERSION}
arch: ${ARCH}
section: admin
maintainer: The lastcall authors
license: Apache-2.0
description: |
  Work through SQL tables, supervise programs, and stop without losing work
  lastcall delivers the pending rows of a table to a webhook, a command, NATS or
  SQL statements, and finishes or hands back what it has taken when told to stop.
depends: [passwd]
recommends: [ca-certificates]
contents:
  - {src: "${STAGE}/lastcall", dst: /usr/bin/lastcall, expand: true, file_info: {mode: 0755}}
  - {src: packaging/deb/lastcall.service, dst: /lib/systemd/system/lastcall.service, file_info: {mode: 0644}}
  - {dst: /etc/lastcall, type: dir, file_info: {mode: 0755}}
  - {src: packaging/deb/example.yaml, dst: /usr/share/lastcall/example.yaml, file_info: {mode: 0644}}
  - {src: packaging/prometheus/alerts.yaml, dst: /usr/share/lastcall/alerts.yaml, file_info: {mode: 0644}}
  - {src: LICENSE, dst: /usr/share/doc/lastcall/copyright, file_info: {mode: 0644}}
  - {src: "${STAGE}/THIRD_PARTY_NOTICES.txt", dst: /usr/share/doc/lastcall/THIRD_PARTY_NOTICES.txt, expand: true, file_info: {mode: 0644}}
scripts:
  postinstall: packaging/deb/postinst
  preremove: packaging/deb/prerm
  postremove: packaging/deb/postrm
