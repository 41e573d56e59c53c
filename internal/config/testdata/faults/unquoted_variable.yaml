admin: {token: ${TOKEN}}
