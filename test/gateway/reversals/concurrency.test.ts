import t from 'tap'
import { startScenario } from '../../support/scenario.ts'
import { waitUntil } from '../../support/wait-until.ts'

const approvedReversal = { status: 200, body: { operacion: 'REVERSO', resultado: 'APROBADA' } }

/** The only permit is held by a reversal that gets no response until `release` is called. */
async function startSaturatedScenario(t, deadlineMs) {
  const issuer = { reversalConcurrency: 1, reversalTimeoutMs: 20_000 }
  const scenario = await startScenario(t, { issuer, client: { deadlineMs } })
  const [blocking, sale] = [await scenario.shop.pay(), await scenario.shop.pay({ monto: '100' })]
  const release = scenario.holdRequests('0400')
  void scenario.shop.reverse(blocking).catch(() => {})
  await scenario.simulator.receives({ mti: '0400' })
  const waitUntilStored = () =>
    waitUntil(
      'both reversals are stored',
      async () => (await scenario.shop.list({ operacion: 'REVERSO' })).body.datos.length === 2,
    )
  return { ...scenario, sale, release, waitUntilStored }
}

for (const [name, body] of [
  ['full', {}],
  ['partial', { monto: '30' }],
]) {
  t.test(`a ${name} reversal above reversalConcurrency is stored, and waits for a permit`, async (t) => {
    const { shop, sale, release, waitUntilStored, simulator } = await startSaturatedScenario(t, 20_000)
    const response = shop.reverse(sale, body)
    await waitUntilStored()
    t.equal(simulator.messages({ mti: '0400' }).length, 1)
    release()
    t.match(await response, approvedReversal)
    t.equal(simulator.standing(sale.body.rrn), body.monto ? 7000 : 0)
  })

  t.test(`a ${name} reversal is repeated within its deadline, and gets a 200`, async (t) => {
    const { shop, simulator } = await startScenario(t, { client: { deadlineMs: 20_000 } })
    for (const fault of ['91', 'silence']) {
      simulator.emit(fault, { mti: '0400' })
      t.match(await shop.reverse(await shop.pay({ monto: '100' }), body), approvedReversal, fault)
    }
  })
}

t.test('a partial reversal with no permit by its deadline gets a 202, and is sent once later', async (t) => {
  const { shop, sale, release, waitForState, simulator } = await startSaturatedScenario(t, 500)
  const partial = await shop.reverse(sale, { monto: '30' })
  t.match(partial, { status: 202, body: { resultado: 'INDETERMINADA' } })
  release()
  await waitForState(partial, 'REVERSADA')
  t.equal(simulator.messages({ mti: '0400', rrn: sale.body.rrn }).length, 1)
})

t.test('a full reversal supersedes a partial one that waits for a permit', async (t) => {
  const { shop, sale, release, waitUntilStored, simulator } = await startSaturatedScenario(t, 20_000)
  const partial = shop.reverse(sale, { monto: '30' })
  await waitUntilStored()
  const full = shop.reverse(sale)
  t.equal((await partial).status, 202)
  release()
  t.match(await full, approvedReversal)
  t.same(
    simulator.messages({ mti: '0400', rrn: sale.body.rrn }).map(({ fields }) => fields[95]),
    [undefined],
  )
})

t.test('concurrent partial reversals of one sale each get a 200, in order', async (t) => {
  const { shop, simulator } = await startScenario(t, {
    issuer: { reversalTimeoutMs: 20_000 },
    client: { deadlineMs: 20_000 },
  })
  const sale = await shop.pay({ monto: '100' })
  const responses = await Promise.all([1, 2, 3, 4].map(() => shop.reverse(sale, { monto: '10' })))
  for (const response of responses) t.match(response, approvedReversal)
  const remainders = simulator.messages({ mti: '0400' }).map(({ fields }) => Number(fields[95].slice(0, 12)))
  t.same(remainders, [9000, 8000, 7000, 6000])
})

t.test('a steady flow of requested reversals does not starve a stored one', async (t) => {
  const scenario = await startScenario(t, {
    issuer: { reversalConcurrency: 1 },
    client: { deadlineMs: 20_000 },
  })
  const { shop, simulator, waitForState } = scenario
  simulator.emit('91', { mti: '0400' })
  simulator.emit('91', { mti: '0100', applied: true })
  const indeterminate = await shop.pay()
  simulator.emit('delay', { mti: '0600', delayMs: 20, count: 100_000 })
  let isConfirmed = false
  const workers = [1, 2, 3, 4].map(async () => {
    while (!isConfirmed) await shop.reverse(await shop.pay())
  })
  t.equal((await waitForState(indeterminate, 'REVERSADA')).reversal.sendCount, 2)
  isConfirmed = true
  await Promise.all(workers)
})
