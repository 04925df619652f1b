import t from 'tap'
import { startServeProcess } from '../support/cli.ts'
import { createMerchant, startScenario } from '../support/scenario.ts'

const isReversedInCycle =
  (cycle) =>
  ({ reversal }) =>
    reversal?.cycle === cycle && reversal.state === 'REVERSADA'
const listReversalApprovalCodes = (simulator) =>
  simulator.messages({ mti: '0400' }).map(({ fields }) => fields[38])
const withApprovalCode = (response) => ({ ...response, fields: { ...response.fields, 38: 'ABC123' } })

t.jobs = 3

t.test(
  'the reversal of an unacceptable approval carries its approval code, which the caller is not given',
  async (t) => {
    const { shop, simulator, waitForState } = await startScenario(t)
    simulator.script(({ mti }, processRequest) => {
      if (mti !== '0100') return undefined
      const approval = withApprovalCode(processRequest())
      return { ...approval, fields: { ...approval.fields, 4: '000000000100', 39: '10' } }
    })
    const paid = await shop.pay()
    await waitForState(paid, 'REVERSADA')
    t.same(listReversalApprovalCodes(simulator), ['ABC123'])
    t.same([paid.body.codigoAutorizacion, (await shop.get(paid)).codigoAutorizacion], [null, null])
  },
)

t.test('the cycle that a late approval starts carries its approval code', async (t) => {
  const { shop, simulator, waitForState } = await startScenario(t, { client: { deadlineMs: 1000 } })
  const late = Promise.withResolvers()
  simulator.script(({ mti }, processRequest) => {
    const approval = mti === '0100' ? withApprovalCode(processRequest()) : undefined
    return approval && late.promise.then(() => approval)
  })
  const paid = await shop.pay()
  await waitForState(paid, isReversedInCycle(1))
  late.resolve()
  await waitForState(paid, isReversedInCycle(2))
  t.same(listReversalApprovalCodes(simulator), [undefined, 'ABC123'])
})

t.test('an approval received after a crash, before its row expires, is recorded', async (t) => {
  const scenario = await startScenario(t, { client: { deadlineMs: 2999 } })
  const { simulator, shop, waitForState } = scenario
  await scenario.daemon.stop()
  const crashingProcess = await startServeProcess(t, scenario.configPath)
  await crashingProcess.waitUntilReady()
  const charged = Promise.withResolvers()
  simulator.script(({ mti }, processRequest) => {
    if (mti !== '0100') return undefined
    charged.resolve(withApprovalCode(processRequest()))
    return 'silence'
  })
  const lost = createMerchant(() => crashingProcess.addresses.http, shop.apiKey).pay(
    {},
    'key-before-the-crash',
  )
  const approval = await charged.promise
  crashingProcess.process.kill('SIGKILL')
  await t.rejects(lost)
  await crashingProcess.exited

  // The host delivers the approval on the next connection, and then has no record of the payment.
  let isApprovalDelivered = false
  simulator.script((request, processRequest) => {
    if (request.mti === '0600') return { mti: '0610', fields: { 11: request.fields[11], 39: '25' } }
    if (request.mti !== '0800' || isApprovalDelivered) return processRequest()
    isApprovalDelivered = true
    return approval
  })
  await scenario.start({ linked: false })
  const paid = await shop.pay({}, 'key-before-the-crash')
  const { reversal } = await waitForState(paid, ({ reversal }) =>
    /DISCREPANCIA|REVERSADA/.test(reversal?.state),
  )
  t.equal(
    reversal.state,
    'DISCREPANCIA',
    'after an observed approval, "no record" does not confirm the reversal',
  )
  t.same(listReversalApprovalCodes(simulator), ['ABC123'])
})

t.test('a payment reversed in flight responds with the 0400 that was committed', async (t) => {
  const scenario = await startScenario(t)
  const release = scenario.holdRequests('0100')
  const reservation = scenario.waitForReservation()
  const paying = scenario.shop.pay()
  await scenario.shop.reverse((await reservation).id)
  release()
  t.has((await paying).body, { estado: 'INDETERMINADA', reverso: { estado: 'REVERSANDO', intentos: 1 } })
})

t.test('repeats follow the backoff, with no doubled timeout on top of it', async (t) => {
  const { shop, simulator, waitForState } = await startScenario(t, { issuer: { reversalTimeoutMs: 2500 } })
  simulator.emit('91')
  const responses = ['96', '96']
  simulator.script(({ mti, fields }) => {
    if (!mti.startsWith('04')) return undefined
    return responses.length > 0 ? { mti: '0410', fields: { 11: fields[11], 39: responses.pop() } } : 'silence'
  })
  const { dueAtMs, history } = await waitForState(
    await shop.pay(),
    ({ reversal }) => reversal.sendCount === 3,
  )
  const delayMs = dueAtMs - history.at(-1).atMs
  t.ok(delayMs >= 3200 && delayMs <= 4800, `the third delay is about four seconds: ${delayMs} ms`)
})
