import t from 'tap'
import { buildRequest, buildReversal, startAcquirer } from '../../acquirer/support.ts'
import { startScenario } from '../../support/scenario.ts'

/** A hold of 100.00 whose capture was confirmed as reversed by "no record", and was then posted with no response. */
async function startWithLateCapture(t, captureBody) {
  const scenario = await startScenario(t, { client: { deadlineMs: 500 } })
  const { shop, simulator, waitForState } = scenario
  const hold = await shop.pay({ operacion: 'PREAUTORIZACION', monto: '100' })
  let postCapture = () => {}
  simulator.script(({ mti }, processRequest) => {
    if (mti !== '0200') return undefined
    postCapture = processRequest
    return new Promise(() => {})
  })
  const { seq } = await waitForState(await shop.capture(hold, captureBody), 'REVERSADA')
  postCapture()
  return { ...scenario, hold, captureSeq: seq }
}

/** As `startWithLateCapture`, but the capture has no pending recheck until `recheckCapture` is called. */
async function startWithUndetectedCapture(t, captureBody) {
  const scenario = await startWithLateCapture(t, captureBody)
  const setStep = (step) =>
    scenario.gateway.operations.update(scenario.captureSeq, (stored, nowMs) => ({
      ...stored,
      dueAtMs: step === 'recheck' ? nowMs : null,
      reversal: { ...stored.reversal, step },
    }))
  await setStep('done')
  return { ...scenario, recheckCapture: () => setStep('recheck') }
}

t.test(
  'a partial reversal that a late capture left in DISCREPANCIA is confirmed after the recheck',
  async (t) => {
    const { shop, simulator, hold, waitForState, recheckCapture } = await startWithUndetectedCapture(t, {
      monto: '10',
      final: false,
    })
    const partial = await shop.reverse(hold, { monto: '30' })
    await waitForState(partial, ({ reversal }) => reversal.state === 'DISCREPANCIA')
    await recheckCapture()
    await waitForState(partial, 'REVERSADA')
    t.equal(simulator.standing(hold.body.rrn), 7000)
  },
)

t.test('a failed reversal of a hold that a late capture hid is repeated after the recheck', async (t) => {
  const { shop, simulator, hold, waitForState, recheckCapture } = await startWithUndetectedCapture(t, {})
  simulator.emit('lying-reversal')
  await shop.reverse(hold)
  await waitForState(hold, 'REVERSADA')
  await recheckCapture()
  await waitForState(hold, ({ reversal }) => reversal.cycle > 1 && reversal.state === 'REVERSADA')
  t.equal(simulator.standing(hold.body.rrn), 0)
})

for (const [name, captureBody, reversalBody, expectedMinor] of [
  ['partial', { monto: '30', final: false }, { monto: '30' }, 7000],
  ['full', {}, {}, 0],
]) {
  t.test(`a late capture of the released amount does not confirm a failed ${name} reversal`, async (t) => {
    const { shop, simulator, hold, waitForState } = await startWithLateCapture(t, captureBody)
    simulator.emit('lying-reversal')
    const request = await shop.reverse(hold, reversalBody)
    const { reversal } = await waitForState(name === 'full' ? hold : request, 'REVERSADA')
    t.ok(reversal.cycle > 1, 'the reversal was repeated before its confirmation')
    t.equal(simulator.standing(hold.body.rrn), expectedMinor)
  })
}

t.test('a reversed capture that was never posted does not delay a partial reversal', async (t) => {
  const { shop, simulator, waitForState } = await startScenario(t, { client: { deadlineMs: 500 } })
  const hold = await shop.pay({ operacion: 'PREAUTORIZACION', monto: '100' })
  simulator.script(({ mti }) => (mti === '0200' ? new Promise(() => {}) : undefined))
  const capture = await waitForState(await shop.capture(hold, { monto: '30', final: false }), 'REVERSADA')
  t.equal(capture.reversal.step, 'recheck')
  const { reversal } = await waitForState(await shop.reverse(hold, { monto: '30' }), 'REVERSADA')
  t.equal(reversal.cycle, 1)
  t.equal(simulator.standing(hold.body.rrn), 7000)
})

t.test('a late void does not confirm the failed reversal of its sale', async (t) => {
  const scenario = await startAcquirer(t, { client: { deadlineMs: 500 } })
  const { bank, simulator, gateway, waitForState } = scenario
  const sale = buildRequest({}, '0200')
  await bank.sendForCode(sale)
  const { id } = await gateway.store.queries.findByRrn(simulator.operations()[0].rrn)
  let lateVoid = { rrn: '', post() {} }
  simulator.script(({ mti, fields }, processRequest) => {
    if (mti !== '0200') return undefined
    lateVoid = { rrn: fields[37], post: processRequest }
    return new Promise(() => {})
  })
  await bank.sendForCode(buildRequest({ 3: '020000', 37: sale.fields[37] }, '0200'))
  await waitForState((await gateway.store.queries.findByRrn(lateVoid.rrn)).id, 'REVERSADA')
  lateVoid.post()
  t.same(scenario.listOutstandingAmounts(), [0, 0])
  simulator.emit('lying-reversal')
  await bank.sendForCode(buildReversal(sale))
  const { reversal } = await waitForState(id, 'REVERSADA')
  t.ok(reversal.cycle > 1, 'the reversal was repeated before its confirmation')
  t.same(scenario.listOutstandingAmounts(), [0, 0])
})
