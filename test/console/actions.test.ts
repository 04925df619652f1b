import { randomUUID } from 'node:crypto'
import t from 'tap'
import { createAdminQueries } from '../../src/admin/admin-queries.ts'
import { createAdminServer } from '../../src/console/server.ts'
import { silentLogger } from '../../src/runtime/logger.ts'
import { readAuditLog } from '../../src/store/audit-log.ts'
import { runCli } from '../support/cli.ts'
import { getOperationId } from '../support/scenario.ts'
import { waitUntil } from '../support/wait-until.ts'
import { createDiscrepancy, postLogin, signIn, startConsole } from './support.ts'

async function startSession(scenario, role) {
  const browser = await signIn(scenario.adminUrl, await scenario.users.add(role, 'test', role))
  const { csrfToken } = await browser.json('/api/overview')
  const runAction = async (name, body, headers = { 'x-csrf-token': csrfToken }) => {
    const response = await browser.request(`/api/actions/${name}`, {
      method: 'POST',
      headers: { 'content-type': 'application/json', ...headers },
      body: JSON.stringify({ requestId: randomUUID(), ...body }),
    })
    return { status: response.status, ...(await response.json()) }
  }
  const uploadStatement = async (body, query) => {
    const response = await browser.request(`/api/statements?${new URLSearchParams(query)}`, {
      method: 'POST',
      headers: { 'content-type': 'application/octet-stream', 'x-csrf-token': csrfToken },
      body,
    })
    return { status: response.status, ...(await response.json()) }
  }
  return { ...browser, csrfToken, runAction, uploadStatement }
}

/** A second console on the same store, as another node has. */
function createOtherConsole(t, { gateway }, options = {}) {
  const { events, clock } = gateway
  const app = createAdminServer({
    queries: createAdminQueries(gateway),
    events,
    clock,
    log: silentLogger,
    ...options,
  })
  t.teardown(() => app.close())
  return app
}

t.test("an action needs the operator role and the session's own CSRF token", async (t) => {
  const scenario = await startConsole(t)
  const [viewer, operator] = [
    await startSession(scenario, 'viewer'),
    await startSession(scenario, 'operator'),
  ]
  const body = { subject: 'shop' }
  t.match(await viewer.runAction('suspendClient', body), { status: 403, error: /operator role/ })
  for (const headers of [{}, { 'x-csrf-token': viewer.csrfToken }])
    t.match(await operator.runAction('suspendClient', body, headers), { status: 403 })
  t.match(await scenario.admin.list(), [{ status: 'active' }])

  t.match(await operator.runAction('suspendClient', body), { status: 200 })
  t.match(await operator.json('/api/lists/clients'), { rows: [{ cells: ['shop', 'suspended'] }] })
  t.match(await readAuditLog(scenario.gateway.store, 1), [
    { actor: 'console:operator', action: 'client suspend' },
  ])
  await scenario.users.setRole('operator', 'test', 'viewer')
  t.match(await operator.runAction('resumeClient', body), { status: 403 })
})

t.test('a reversal is retried and resolved, and a double submission has one effect', async (t) => {
  const scenario = await startConsole(t)
  const operator = await startSession(scenario, 'operator')
  const subject = getOperationId(await createDiscrepancy(scenario))
  const retry = { subject, requestId: randomUUID() }
  const responses = await Promise.all([1, 2].map(() => operator.runAction('retryReversal', retry)))
  t.strictSame(responses.map(({ status }) => status).sort(), [200, 409])

  t.match(await operator.runAction('resolveReversal', { subject, text: ' ' }), {
    status: 422,
    error: /evidence/,
  })
  t.match(await operator.runAction('resolveReversal', { subject, text: 'ticket 1234' }), { status: 200 })
  t.match(await scenario.shop.get(subject), { estado: 'REVERSADA' })
  const entries = await readAuditLog(scenario.gateway.store, 10)
  t.strictSame(
    entries
      .filter((entry) => entry.subject === subject)
      .map(({ action }) => action)
      .sort(),
    ['reversal resolve', 'reversal retry'],
  )
})

t.test('sessions, sign-outs and the sign-in limit apply on every node', async (t) => {
  const scenario = await startConsole(t)
  const otherConsole = createOtherConsole(t, scenario)
  const { cookie, request } = await signIn(scenario.adminUrl, scenario.login)
  const headers = { cookie, host: new URL(scenario.adminUrl).host }
  const getOtherStatus = async () => (await otherConsole.inject({ url: '/api/overview', headers })).statusCode
  t.equal(await getOtherStatus(), 200)
  await request('/logout', { method: 'POST' })
  t.equal(await getOtherStatus(), 401)
  t.equal((await request('/')).headers.get('location'), 'login?expired')
  t.match(await (await request('/login?expired')).text(), 'Your session has expired')

  for (let count = 0; count < 10; count++) await postLogin(scenario.adminUrl, {})
  t.equal((await otherConsole.inject({ method: 'POST', url: '/login' })).statusCode, 429)
})

t.test('behind a proxy, the limit applies to the address that the proxy appends', async (t) => {
  const app = createOtherConsole(t, await startConsole(t), { isBehindProxy: true })
  const getStatus = async (forwardedFor) =>
    (await app.inject({ method: 'POST', url: '/login', headers: { 'x-forwarded-for': forwardedFor } }))
      .statusCode
  for (let count = 0; count < 10; count++) await getStatus(`198.51.100.${count}, 192.0.2.1`)
  t.strictSame([await getStatus('192.0.2.1'), await getStatus('192.0.2.2')], [429, 401])
})

t.test('a partial approval shows its approved amount, and search finds outer spaces', async (t) => {
  const scenario = await startConsole(t)
  const { json } = await signIn(scenario.adminUrl, scenario.login)
  scenario.simulator.emit('partial')
  const payment = await scenario.shop.pay({
    monto: '100.00',
    aceptaParcial: true,
    referenciaCliente: ' order 1 ',
  })
  t.match(await json(`/api/operation?id=${getOperationId(payment)}`), {
    amount: /^50\.00/,
    requested: /^100\.00/,
    result: { meaning: 'approved for a partial amount' },
  })
  for (const text of ['%20order%201%20', 'order%201'])
    t.match(await json(`/api/search?text=${text}`), [{ id: getOperationId(payment) }])
})

t.test('a webhook event is listed and redelivered', async (t) => {
  const bodies = []
  const scenario = await startConsole(t, {
    client: { webhookUrl: 'https://shop.example/webhooks' },
    dependencies: { post: async ({ body }) => bodies.push(body) && 204 },
  })
  const operator = await startSession(scenario, 'operator')
  scenario.simulator.emit('91', { applied: true })
  await scenario.shop.pay()
  const listRows = async () => (await operator.json('/api/lists/webhooks')).rows
  await waitUntil('the event is delivered', async () => (await listRows())[0]?.cells.includes('ENTREGADO'))
  const [{ name, subject }] = (await listRows())[0].actions
  t.match(await operator.runAction(name, { subject }), { status: 200 })
  const listCopies = () => bodies.filter((body) => subject.endsWith(JSON.parse(body).id))
  await waitUntil('the event is delivered again', () => listCopies().length === 2)
  t.equal(new Set(listCopies()).size, 1)
})

t.test('a statement is previewed and applied, and its case is closed', async (t) => {
  const scenario = await startConsole(t, { issuer: { confirm: 'statement' } })
  const [viewer, operator] = [
    await startSession(scenario, 'viewer'),
    await startSession(scenario, 'operator'),
  ]
  scenario.simulator.emit('91', { applied: true })
  const payment = await scenario.shop.pay()
  await scenario.waitForState(payment, ({ reversal }) => reversal?.step === 'wait')
  const csv = `rrn,amount,currency\n${payment.body.rrn},0.00,928\n999999999999,5.00,928\n`
  const query = {
    issuer: 'main',
    name: 'day.csv',
    fromMs: 0,
    toMs: Date.now() + 1000,
    writtenAtMs: Date.now(),
  }
  t.match(await viewer.uploadStatement(csv, query), { status: 403 })
  t.match(await operator.uploadStatement('no table', query), { status: 422 })

  t.match(
    (await operator.uploadStatement(csv, query)).lines.join(),
    /Nothing was changed. Apply would confirm 1.*999999999999/,
  )
  t.match(await scenario.shop.get(payment), { estado: 'INDETERMINADA' })
  t.match((await operator.uploadStatement(csv, { ...query, apply: true })).lines.join(), '1 confirmed')
  t.match(await scenario.shop.get(payment), { estado: 'REVERSADA' })

  const [{ key: subject }] = (await operator.json('/api/lists/cases')).rows
  t.match(await operator.runAction('closeCase', { subject, text: 'a fee' }), { status: 200 })
  t.strictSame((await operator.json('/api/lists/cases')).rows, [])
})

t.test('a settled batch is listed', async (t) => {
  const scenario = await startConsole(t, { issuer: { purchaseMti: '0200', confirm: 'totals' } })
  await scenario.shop.pay({ monto: '10.00', moneda: '840' })
  t.match(await runCli(['settle', '--issuer', 'main', '--config', scenario.configPath]), { code: 0 })
  const { json } = await signIn(scenario.adminUrl, scenario.login)
  t.match((await json('/api/lists/batches')).rows, [
    { cells: ['main', '1', /^\d{4}-/, 'USD', 'balanced', '-10.00', '-10.00'] },
  ])
})
