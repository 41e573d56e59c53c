package egress

import (
	"errors"
	"net/netip"
	"strings"
	"testing"
)

func TestOnlyPublicAndAllowedAddressesPass(t *testing.T) {
	guard, err := New([]string{"10.1.0.0/16", "192.168.7.7", "fd00:1::/32"})
	if err != nil {
		t.Fatal(err)
	}
	passing := "8.8.8.8 172.32.0.1 100.128.0.1 2606:4700::1111 ::ffff:8.8.8.8 10.1.0.0 10.1.255.255 ::ffff:10.1.2.3 192.168.7.7 fd00:1::9"
	refused := `0.0.0.0 0.1.2.3 127.0.0.1 127.255.0.1 10.0.255.255 10.2.0.0 172.16.0.1 172.31.255.255 192.168.7.8 100.64.0.1 100.100.100.200
		169.254.169.254 192.0.0.192 198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fe80::1%eth0 fd00:2::1 fd00:ec2::254 ff02::1
		::ffff:127.0.0.1 ::ffff:169.254.169.254 ::127.0.0.1 64:ff9b::7f00:1 2002:7f00:1:: 2002:7f00:1::%eth0 2001::1`
	for text := range strings.FieldsSeq(passing) {
		if err := guard.Check(netip.MustParseAddr(text)); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
	for text := range strings.FieldsSeq(refused) {
		if _, ok := errors.AsType[*RefusedError](guard.Check(netip.MustParseAddr(text))); !ok {
			t.Errorf("%s passes", text)
		}
	}
	if guard.Check(netip.Addr{}) == nil {
		t.Error("no address at all passes")
	}
}

func TestAllowTakesOnlyAddressesAndRanges(t *testing.T) {
	for _, text := range []string{"", "localhost", "10.0.0.0/33", "10.1", "10.0.0.1:80", "*"} {
		if _, err := New([]string{text}); err == nil {
			t.Errorf("%q was taken", text)
		}
	}
}
