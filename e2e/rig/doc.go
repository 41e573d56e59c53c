// Package rig is the fault rig: several real processes book and announce bank
// transfers while they are killed, frozen, stopped and cut off from a database
// that restarts, fails over, is migrated, slowed and locked. Afterwards the books
// are audited, and so is every pause in the work.
//
//	go test -C e2e ./rig -v                              # 40 faults a database
//	LASTCALL_SOAK=1 go test -C e2e ./rig -v -timeout 60m # 1,000
//
// Each run logs its seed. Setting LASTCALL_SEED repeats the transfers and the
// plan of faults, though not the instants at which they strike.
package rig
