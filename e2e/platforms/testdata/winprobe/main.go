//go:build windows

// Winprobe is the Windows side of the tests that run under Wine.
//
//	winprobe start NAME   starts a service, and prints each status until it settles
//	winprobe stop NAME    stops it likewise
//	winprobe alive PID…   prints which of the processes are running
//	winprobe polite       a console program that exits on Ctrl+C, as a JVM does
//	winprobe stubborn     one that ignores Ctrl+C, and has a child that does too
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"time"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/svc"
	"golang.org/x/sys/windows/svc/mgr"
)

func main() {
	interrupt := make(chan os.Signal, 1)
	signal.Notify(interrupt, os.Interrupt)
	switch os.Args[1] {
	case "start", "stop":
		control(os.Args[1], os.Args[2])
	case "alive":
		for _, arg := range os.Args[2:] {
			pid, _ := strconv.Atoi(arg)
			process, err := windows.OpenProcess(windows.SYNCHRONIZE, false, uint32(pid))
			if event, _ := windows.WaitForSingleObject(process, 0); err == nil && event != windows.WAIT_OBJECT_0 {
				fmt.Println("alive", pid)
			}
		}
	case "polite":
		fmt.Println("pid", os.Getpid())
		<-interrupt
		fmt.Println("got Ctrl+C")
		os.Exit(130)
	case "stubborn":
		child := exec.Command(os.Args[0], "deaf")
		child.Stdout = os.Stdout
		check(child.Start())
		fallthrough
	case "deaf":
		fmt.Println("pid", os.Getpid())
		time.Sleep(10 * time.Minute)
	}
}

func control(verb, name string) {
	m, err := mgr.Connect()
	check(err)
	service, err := m.OpenService(name)
	check(err)
	if verb == "start" {
		// Wine starts one service at a time.
		for err = service.Start(); errors.Is(err, windows.ERROR_SERVICE_DATABASE_LOCKED); {
			err = service.Start()
		}
	} else {
		_, err = service.Control(svc.Stop)
	}
	if err != nil {
		fmt.Println(err)
	}
	for last := (windows.SERVICE_STATUS{}); ; time.Sleep(20 * time.Millisecond) {
		var status windows.SERVICE_STATUS
		check(windows.QueryServiceStatus(service.Handle, &status))
		if status != last {
			fmt.Printf("state=%d checkpoint=%d exit=%d/%d\n", status.CurrentState, status.CheckPoint, status.Win32ExitCode, status.ServiceSpecificExitCode)
		}
		last = status
		if state := svc.State(status.CurrentState); state == svc.Stopped || state == svc.Running && verb == "start" {
			return
		}
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
