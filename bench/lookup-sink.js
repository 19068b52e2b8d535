// Answers a batch of {key} records with one id for each, as a lookup does, and accepts every other request.
const server = require('node:http').createServer((request, response) => {
  const chunks = [];
  request.on('data', (chunk) => chunks.push(chunk));
  request.on('end', () => {
    if (request.url !== '/lookup') return response.end();
    const items = JSON.parse(Buffer.concat(chunks)).map(({ key }) => ({ id: `remote-${key}` }));
    response.end(JSON.stringify({ items }));
  });
});
server.listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${server.address().port}`));
