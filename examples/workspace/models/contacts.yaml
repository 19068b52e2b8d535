description: The people of each account
tags: [crm]
dependsOn: [accounts]
query: SELECT id, account_id, email FROM contacts
destination: {connection: crm, table: contacts}
