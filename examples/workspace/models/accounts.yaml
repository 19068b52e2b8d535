description: Every account, with its revenue
tags: [crm]
query: {file: accounts.sql}
destination: {connection: crm, table: accounts}
