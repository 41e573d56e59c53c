package drill

// A term is a word of the report, with its meaning.
type term struct{ Word, Meaning string }

var modeMeanings = map[Mode]string{
	KeepAlive:      "Clients that send one request after another on one connection.",
	Pauses:         "Clients that keep their connection, and rest up to " + maxPause.String() + " between requests.",
	NewConnections: "Clients that connect anew for each request.",
}

// terms explains the words in the report's table and setup.
func (r *Result) terms() []term {
	var terms []term
	for _, m := range r.Modes {
		terms = append(terms, term{string(m.Mode), modeMeanings[m.Mode]})
	}
	return append(terms,
		term{"dropped", "Sent, but no whole answer came. The client cannot know whether it ran."},
		term{"refused", "Safe: the client could not connect, so it sent nothing."},
		term{"seen closed", "Safe: the client saw that its connection was closed, so it sent nothing."},
		term{"gap", "A client's wait between checking a connection and sending, which stands for a network's delay."},
	)
}
