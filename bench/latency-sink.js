// Receives NDJSON records with `updated_ms`. A GET returns the 95th percentile of their age on arrival, in milliseconds.
const ages = [];
const server = require('node:http').createServer((request, response) => {
  const chunks = [];
  request.on('data', (chunk) => chunks.push(chunk));
  request.on('end', () => {
    if (request.method === 'GET') return response.end(String(ages.sort((a, b) => a - b)[Math.floor(ages.length * 0.95)]));
    const now = Date.now();
    for (const line of Buffer.concat(chunks).toString().split('\n')) if (line) ages.push(now - JSON.parse(line).updated_ms);
    response.end();
  });
});
server.listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${server.address().port}`));
