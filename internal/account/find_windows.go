package account

// Find returns the zero Account, since acting as another one takes its password here.
func Find(string) Account { return Account{} }
