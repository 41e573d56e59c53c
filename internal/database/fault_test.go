package database_test

import (
	"encoding/binary"
	"errors"
	"net"
	"net/url"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/database"
	"github.com/lastcall/lastcall/internal/testenv"
)

// listen serves each connection to a loopback port in turn, and returns the address.
func listen(t *testing.T, serve func(net.Conn)) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var server sync.WaitGroup
	server.Go(func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			serve(conn)
			_ = conn.Close()
		}
	})
	t.Cleanup(func() { _ = l.Close(); server.Wait() })
	return l.Addr().String()
}

// refusePostgres is a server without TLS that answers every login with an error.
func refusePostgres(code, message string) func(net.Conn) {
	return func(conn net.Conn) {
		backend := pgproto3.NewBackend(conn, conn)
		first, _ := backend.ReceiveStartupMessage()
		if _, ok := first.(*pgproto3.SSLRequest); ok {
			_, _ = conn.Write([]byte("N"))
			return
		}
		backend.Send(&pgproto3.ErrorResponse{Severity: "FATAL", Code: code, Message: message})
		_ = backend.Flush()
	}
}

func mysqlPacket(sequence byte, body []byte) []byte {
	return append([]byte{byte(len(body)), byte(len(body) >> 8), 0, sequence}, body...)
}

func mysqlError(number uint16, message string) []byte {
	return append(binary.LittleEndian.AppendUint16([]byte{0xff}, number), message...)
}

func refuseMySQL(number uint16) func(net.Conn) {
	return func(conn net.Conn) { _, _ = conn.Write(mysqlPacket(0, mysqlError(number, "not now"))) }
}

func TestOnlyWhatIsSurelyTheConfigsFaultIsOne(t *testing.T) {
	for _, c := range []struct {
		scheme string
		serve  func(net.Conn)
		text   string
		fault  bool
	}{
		{"postgres", refusePostgres("XX000", "no server yet"), "no server yet (SQLSTATE XX000)", false},
		{"postgres", refusePostgres("ZZ999", "unheard of"), "unheard of", false},
		{"postgres", refusePostgres("55000", "not accepting connections"), "not accepting", false},
		{"postgres", refusePostgres("08P01", "no more connections allowed"), "no more", false},
		{"postgres", refusePostgres("08P01", "no such database: shop"), "no such database", true},
		{"postgres", refusePostgres("28000", "no pg_hba.conf entry"), "pg_hba.conf", true},
		{"postgres", refusePostgres("28P01", ""), "refused the password", true},
		{"postgres", func(net.Conn) {}, "cannot reach", false},
		{"mysql", refuseMySQL(1135), "1135", false},
		{"mysql", refuseMySQL(2003), "2003", false},
		{"mysql", refuseMySQL(3032), "3032", false},
		{"mysql", refuseMySQL(9001), "9001", false},
		{"mysql", refuseMySQL(1045), "refused the password", true},
		{"mysql", func(net.Conn) {}, "cannot reach", false},
	} {
		address := listen(t, c.serve)
		for hosts, fault := range map[string]bool{address: c.fault, address + "," + listen(t, c.serve): c.fault, address + "," + testenv.FreeAddr(t): false} {
			if err := refused(t, c.scheme+"://app:hunter2@"+hosts+"/shop", c.text); errors.Is(err, lastcall.ErrConfig) != fault {
				t.Errorf("%v: want a fault: %v", err, fault)
			}
		}
	}
}

func TestAnUnknownSettingIsAFault(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		raw := db.URL + db.Pick("?_pragma=no_such_thing(", "&no_such_thing=1", "?no_such_thing=1")
		if err := refused(t, raw, "in the URL"); !errors.Is(err, lastcall.ErrConfig) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAHostThatIsDownIsPassedOver(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		u, _ := url.Parse(db.URL)
		u.Host = testenv.FreeAddr(t) + "," + u.Host
		expect(t, open(t, u.String(), database.Options{}), db.Pick("", "SELECT current_database()", "SELECT DATABASE()"), db.Name)
	}, testenv.Postgres, testenv.MySQL)
}
