package client

import (
	"context"
	"database/sql"
	"io"
	"reflect"
)

// pgxConn returns the *pgx.Conn inside a driver's connection, if it has one. Its methods are found by name, since this package must link no driver.
func pgxConn(driverConn any) (native reflect.Value, ok bool) {
	method := reflect.ValueOf(driverConn).MethodByName("Conn")
	if !method.IsValid() || method.Type().NumIn() != 0 || method.Type().NumOut() != 1 {
		return native, false
	}
	out := method.Type().Out(0)
	if out.Kind() != reflect.Pointer || out.Elem().PkgPath() != "github.com/jackc/pgx/v5" {
		return native, false
	}
	return method.Call(nil)[0], true
}

// pgxSession is what is needed of a *pgconn.PgConn.
type pgxSession interface {
	PID() uint32
	TxStatus() byte
}

func sessionOf(native reflect.Value) pgxSession {
	session, _ := native.MethodByName("PgConn").Call(nil)[0].Interface().(pgxSession)
	return session
}

// Pipeline is able to on pgx's stdlib driver.
func (t sqlTx) Pipeline(ctx context.Context, statements []Statement) (able bool, err error) {
	err = t.conn.Raw(func(driverConn any) error {
		var native reflect.Value
		if native, able = pgxConn(driverConn); !able {
			return nil
		}
		// The end of ctx may have rolled the transaction back, and the statements would then commit by themselves.
		if sessionOf(native).TxStatus() == 'I' {
			return sql.ErrTxDone
		}
		send := native.MethodByName("SendBatch")
		batch := reflect.New(send.Type().In(1).Elem())
		queue := batch.MethodByName("Queue")
		for _, s := range statements {
			queue.CallSlice([]reflect.Value{reflect.ValueOf(s.SQL), reflect.ValueOf(s.Args)})
		}
		results, _ := send.Call([]reflect.Value{reflect.ValueOf(ctx), batch})[0].Interface().(io.Closer)
		return results.Close()
	})
	return able, err
}
