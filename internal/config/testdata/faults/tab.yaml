tasks:
	push: {}
