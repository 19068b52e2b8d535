-- Sample data: sqlite3 shop.db < shop.sql
CREATE TABLE accounts (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE contacts (id INTEGER PRIMARY KEY, account_id INTEGER REFERENCES accounts, email TEXT NOT NULL);
CREATE TABLE orders (id INTEGER PRIMARY KEY, account_id INTEGER REFERENCES accounts, cents INTEGER NOT NULL);

INSERT INTO accounts VALUES (1, 'Acme'), (2, 'Globex');
INSERT INTO contacts VALUES (41, 1, 'ana@acme.example'), (42, 1, 'li@acme.example'), (43, 2, 'sam@globex.example');
INSERT INTO orders VALUES (1, 1, 12000), (2, 1, 4500), (3, 2, 990);
