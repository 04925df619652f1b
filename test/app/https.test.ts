import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { request } from 'node:https'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import t from 'tap'
import { validateConfig } from '../../src/config/load-config.ts'
import { resolveHttpSettings } from '../../src/config/resolve-listeners.ts'
import { postLogin, startConsole } from '../console/support.ts'
import { createCertificates } from '../support/certificates.ts'
import { buildPayment } from '../support/scenario.ts'

const { ca, server, client } = await createCertificates()
const directory = t.testdir()
const saveFile = (name, content) => {
  writeFileSync(join(directory, name), content)
  return join(directory, name)
}
const tls = { cert: saveFile('cert.pem', server.cert), key: saveFile('key.pem', server.key) }

async function sendRequest(url, { body, ...options } = {}) {
  const sent = request(url, { ca, agent: false, method: body ? 'POST' : 'GET', ...options }).end(body)
  const [response] = await once(sent, 'response')
  return { status: response.statusCode, headers: response.headers, text: await text(response) }
}

t.test('both listeners accept only HTTPS', async (t) => {
  const { url, adminUrl, credentials, login } = await startConsole(t, {
    config: { http: { port: 0, tls }, admin: { port: 0, tls } },
  })
  const paid = await sendRequest(`${url()}/v1/authorizations`, {
    body: JSON.stringify(buildPayment()),
    headers: {
      authorization: `Bearer ${credentials.apiKey}`,
      'idempotency-key': 'a-payment-over-https',
      'content-type': 'application/json',
    },
  })
  t.match(JSON.parse(paid.text), { resultado: 'APROBADA' })
  t.match(await sendRequest(`${adminUrl}/metrics`), { status: 200, text: /result="APROBADA"} 1/ })
  const signedIn = await sendRequest(`${adminUrl}/login`, {
    body: String(new URLSearchParams(login)),
    headers: { 'content-type': 'application/x-www-form-urlencoded' },
  })
  t.match(signedIn.headers['set-cookie'][0], '; Secure')
  for (const secure of [`${url()}/health`, `${adminUrl}/metrics`])
    await t.rejects(fetch(secure.replace('https:', 'http:')))
})

t.test('with tls.ca, both listeners require a client certificate from that CA', async (t) => {
  const listener = { port: 0, tls: { ...tls, ca: saveFile('ca.pem', ca) } }
  const { url, adminUrl } = await startConsole(t, { config: { http: listener, admin: listener } })
  const other = await createCertificates('Another authority')
  for (const each of [`${url()}/health`, `${adminUrl}/metrics`]) {
    t.match(await sendRequest(each, client), { status: 200 })
    await t.rejects(sendRequest(each))
    await t.rejects(sendRequest(each, other.client))
  }
})

t.test('behind a proxy that terminates TLS, the cookie is still Secure', async (t) => {
  const { adminUrl, login } = await startConsole(t, { config: { admin: { port: 0, behindTlsProxy: true } } })
  t.match((await postLogin(adminUrl, login)).headers.get('set-cookie'), '; Secure')
})

for (const key of ['http', 'admin']) {
  const issuers = [{ name: 'main', host: '127.0.0.1', port: 1, confirm: 'inquiry' }]
  const resolveSettings = (listener) =>
    resolveHttpSettings(
      validateConfig({ dataDir: '.', issuers, [key]: { port: 0, ...listener } }, join(directory, 'a.yaml')),
      key,
    )

  t.test(`${key}: plain HTTP off loopback is a configuration error`, async (t) => {
    for (const host of ['0.0.0.0', '::', '192.0.2.1', 'gateway.example']) {
      t.throws(
        () => resolveSettings({ host }),
        new RegExp(`${key}.host is off loopback.*${key}.tls.*behindTlsProxy`),
      )
      t.equal(resolveSettings({ host, behindTlsProxy: true }).address.host, host)
      t.equal(resolveSettings({ host, tls }).tls.cert, server.cert)
    }
    for (const host of ['127.0.0.1', '::1', 'localhost']) t.equal(resolveSettings({ host }).tls, undefined)
    t.equal(resolveSettings({}).address.host, '127.0.0.1')
  })

  t.test(`${key}: a certificate that cannot be used names its key`, async (t) => {
    t.throws(
      () => resolveSettings({ tls: { ...tls, cert: 'absent.pem' } }),
      new RegExp(`${key}.tls.cert names a file`),
    )
    const mismatched = { ...tls, key: saveFile('other.pem', client.key) }
    t.throws(() => resolveSettings({ tls: mismatched }), new RegExp(`${key}.tls.key cannot be used`))
  })
}
