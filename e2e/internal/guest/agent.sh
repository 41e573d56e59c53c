#!/bin/sh
# Runs the scripts that arrive on the second serial port, one per line in base64,
# and answers each with a line that holds its exit code and its output.
exec 3<>/dev/ttyS1
stty raw -echo clocal <&3
echo booted >&3
while read -r script <&3; do
	echo "$script" | base64 -d >/run/script
	rm -f /run/output # a process left in the background may still hold the last one
	sh -e /run/script >/run/output 2>&1 </dev/null 3>&-
	echo "$? $(base64 -w0 /run/output)" >&3
done
