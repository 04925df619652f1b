import t from 'tap'
import { listClosedBatches } from '../../src/store/batch-queries.ts'
import { createSteppableClock } from '../acquirer/support.ts'
import { runCli } from '../support/cli.ts'
import { waitUntil } from '../support/wait-until.ts'
import { formatTotalsFields, startSettlementScenario } from './support.ts'

t.setTimeout(120_000)
t.jobs = 2

const dayMs = 86_400_000

t.test('settle sends one 0500 for each currency, and report shows the same totals', async (t) => {
  const scenario = await startSettlementScenario(t)
  const { shop, simulator } = scenario
  const sale = await shop.pay({ monto: '100.00' })
  await shop.refund(sale, { monto: '30.00' })
  await shop.reverse(await shop.refund(sale, { monto: '5.00' }))
  await shop.reverse(await shop.pay({ monto: '20.00' }))
  await shop.capture(await shop.pay({ operacion: 'PREAUTORIZACION', monto: '900.00' }), { monto: '7.00' })
  await shop.pay({ monto: '1.50', moneda: '840' })
  simulator.emit('51')
  await shop.pay()

  t.match(await scenario.settle(), { code: 0, batch: 1, isBalanced: true })
  const [dollars, bolivars] = simulator.messages({ mti: '0500' }).map(({ fields }) => fields)
  t.has(dollars, { 50: '840', ...formatTotalsFields({ debit: [1, 150] }), 97: 'D0000000000000150' })
  t.has(bolivars, {
    50: '928',
    ...formatTotalsFields({
      debit: [3, 12_700],
      debitReversal: [1, 2000],
      credit: [2, 3500],
      creditReversal: [1, 500],
    }),
    97: 'D0000000000007700',
  })

  await shop.refund(sale, { monto: '10.00' })
  const { businessDate } = await scenario.settle()
  t.has(simulator.messages({ mti: '0500' })[2].fields, {
    ...formatTotalsFields({ credit: [1, 1000] }),
    97: 'C0000000000001000',
  })

  const { rows, batches } = await scenario.runCommand('report', '--date', businessDate)
  t.same(
    rows.map(({ currency, kind, isFinancial, net }) => [currency, kind, isFinancial, net]),
    [
      ['840', 'COMPRA', true, '-1.50'],
      ['928', 'CAPTURA', true, '-7.00'],
      ['928', 'COMPRA', true, '-100.00'],
      ['928', 'DEVOLUCION', true, '40.00'],
      ['928', 'PREAUTORIZACION', false, '-900.00'],
    ],
  )
  t.same(
    batches.map(({ status, host }) => [status, host.net]),
    [
      ['balanced', '-1.50'],
      ['balanced', '-77.00'],
      ['balanced', '10.00'],
    ],
  )
  const exported = await runCli([
    'export',
    '--from',
    '2020-01-01',
    '--to',
    '2100-01-01',
    '--json',
    '-c',
    scenario.configPath,
  ])
  const exportedRows = JSON.parse(exported.stdout)
  t.has([exportedRows[0], exportedRows.at(-1)], [{ business_date: businessDate, batch: '1' }, { batch: '2' }])
  const csv = await runCli(['report', '--date', businessDate, '--csv', '-c', scenario.configPath])
  t.match(
    csv.stdout,
    `${businessDate},client,main,,shop,928,COMPRA,true,2,120.00,1,20.00,0,0.00,0,0.00,-100.00,\n`,
  )
})

t.test('a batch waits for its request in flight, and its 0500 is repeated across a restart', async (t) => {
  const scenario = await startSettlementScenario(t, { client: { deadlineMs: 10_000 } })
  const { shop, simulator } = scenario
  const { promise: released, resolve: release } = Promise.withResolvers()
  simulator.script(({ mti, fields }) => {
    if (mti === '0500') return 'silence'
    return Number(fields[4]) === 1000 ? released : undefined
  })
  const inFlight = shop.pay({ monto: '10.00' })
  const settling = scenario.settle()
  await waitUntil('the batch has closed', async () => {
    const [batch] = await listClosedBatches(scenario.gateway.store, 'main', 1)
    return batch?.closedAtMs < Date.now()
  })
  t.match(await shop.pay({ monto: '7.00' }), { body: { resultado: 'APROBADA' } })
  t.same(simulator.messages({ mti: '0500' }), [])
  release(undefined)
  await inFlight
  const first = await simulator.receives({ mti: '0500' })
  await scenario.daemon.stop()
  await scenario.start()

  t.match(await settling, { code: 0, currencies: [{ gateway: { debit: { count: 1, amount: '10.00' } } }] })
  t.same((await simulator.receives({ mti: '0501' })).fields, first.fields)
  simulator.script()
  t.match(await scenario.settle(), { code: 0, currencies: [{ gateway: { debit: { amount: '7.00' } } }] })
})

t.test('a 1993 profile sends a 1500 with the batch number', async (t) => {
  const scenario = await startSettlementScenario(t, {
    simulator: { dialect: 'iso93-ascii' },
    issuer: { profile: 'iso93', purchaseMti: '1200' },
  })
  await scenario.shop.pay({ monto: '3.00' })
  t.match(await scenario.settle(), { code: 0, currencies: [{ responseCode: '500' }] })
  t.has(scenario.simulator.messages({ mti: '1500' })[0].fields, {
    24: '500',
    29: '001',
    97: 'D0000000000000300',
  })
})

t.test('the cutover time closes the batch in the time zone of the issuer', async (t) => {
  const clock = createSteppableClock(Date.parse('2027-03-10T22:50:00-04:00'))
  const { shop, simulator, waitForState } = await startSettlementScenario(t, {
    issuer: { cutover: '23:00', timeZone: 'America/Caracas' },
    dependencies: { clock },
  })
  const before = await shop.pay()
  clock.step(11 * 60_000)
  t.has((await simulator.receives({ mti: '0500' })).fields, { 15: '0310', 76: '0000000001' })
  t.has((await waitForState(before, 'APROBADA')).assignment, { businessDate: '2027-03-10', batch: 1 })
  t.has((await waitForState(await shop.pay(), 'APROBADA')).assignment, {
    businessDate: '2027-03-11',
    batch: 2,
  })
})

for (const [confirm, expectedCount] of [
  ['totals', 1],
  ['inquiry', 0],
]) {
  t.test(
    `with confirm: ${confirm}, a later DE15 closes the batch and sends ${expectedCount} 0500`,
    async (t) => {
      const { shop, simulator, gateway, waitForState } = await startSettlementScenario(t, {
        simulator: { cutover: '00:00' },
        issuer: { confirm },
      })
      await shop.pay()
      simulator.startNextDay()
      const { assignment } = await waitForState(await shop.pay({ monto: '2.00' }), 'APROBADA')
      t.has(assignment, { businessDate: new Date(Date.now() + dayMs).toISOString().slice(0, 10), batch: 2 })
      await waitUntil(
        'batch 1 is settled',
        async () => (await gateway.store.queries.findRecord('open-batch/main'))?.value.firstUnsettled === 2,
      )
      const [{ currencies }] = await listClosedBatches(gateway.store, 'main', 1)
      t.same(currencies[928].totals.debit, { count: 1, amountMinor: 125_000 })
      t.equal(currencies[928].response?.status, expectedCount ? 'balanced' : undefined)
      t.equal(simulator.messages({ mti: '0500' }).length, expectedCount)
    },
  )
}

t.test(
  'completePurchases repeats an 0220 until the host responds, and the batch counts it once',
  async (t) => {
    const scenario = await startSettlementScenario(t, {
      issuer: { purchaseMti: '0100', completePurchases: true },
    })
    const { shop, simulator } = scenario
    simulator.emit('silence', { mti: '0220', applied: true })
    const purchase = await shop.pay()
    await scenario.waitForState(purchase, 'CAPTURADA')
    const [advice] = simulator.messages({ mti: '0220' })
    t.has(advice.fields, { 3: '000000', 4: '000000125000', 38: purchase.body.codigoAutorizacion, 49: '928' })
    t.equal(simulator.messages({ mti: '0221' }).length, 1)
    t.match(await scenario.settle(), {
      code: 0,
      currencies: [{ host: { debit: { count: 1, amount: '1250.00' } } }],
    })
    t.match(await shop.refund(purchase, { monto: '1.00' }), { body: { resultado: 'APROBADA' } })
  },
)
