SELECT a.id, a.name, coalesce(sum(o.cents), 0) AS revenue_cents
FROM accounts a
LEFT JOIN orders o ON o.account_id = a.id
GROUP BY a.id, a.name
