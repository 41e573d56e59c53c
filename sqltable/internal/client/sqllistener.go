package client

import (
	"context"
	"reflect"
	"time"
)

// sqlListener listens through pgx's stdlib driver.
type sqlListener struct{ sqlConn }

func (c sqlConn) Listener() (listener Listener) {
	_ = c.conn.Raw(func(driverConn any) error { // a connection that is closed cannot listen
		if _, ok := pgxConn(driverConn); ok {
			listener = sqlListener{c}
		}
		return nil
	})
	return listener
}

func (l sqlListener) withNative(use func(native reflect.Value) error) error {
	return l.conn.Raw(func(driverConn any) error {
		native, _ := pgxConn(driverConn)
		return use(native)
	})
}

func (l sqlListener) ProcessID() (id uint32) {
	_ = l.withNative(func(native reflect.Value) error { // the next statement meets any error
		id = sessionOf(native).PID()
		return nil
	})
	return id
}

func (l sqlListener) Wait(ctx context.Context) (channel string, err error) {
	err = l.withNative(func(native reflect.Value) error {
		results := native.MethodByName("WaitForNotification").Call([]reflect.Value{reflect.ValueOf(ctx)})
		if notification := results[0]; !notification.IsNil() {
			channel = notification.Elem().FieldByName("Channel").String()
		}
		err, _ := results[1].Interface().(error)
		return err
	})
	return channel, err
}

// Discard closes pgx's connection first. A *sql.DB on top of a pgx pool would give it back with its session intact.
func (l sqlListener) Discard() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = l.withNative(func(native reflect.Value) error { // it is closed whatever the error
		if closer, ok := native.Interface().(interface{ Close(context.Context) error }); ok {
			return closer.Close(ctx)
		}
		return nil
	})
	l.sqlConn.Discard()
}
