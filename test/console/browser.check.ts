import { chromium } from 'playwright-core'
import viewerOptions from 'rapidoc/options.schema.json' with { type: 'json' }
import t from 'tap'
import { readAuditLog } from '../../src/store/audit-log.ts'
import { createIndeterminatePayment } from '../reconciliation/support.ts'
import { runCli } from '../support/cli.ts'
import { getOperationId, pan, startScenario } from '../support/scenario.ts'
import { createDiscrepancy, startConsole } from './support.ts'

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? '/usr/bin/chromium' })
t.teardown(() => browser.close())
t.setTimeout(300_000)

const markup = `<img src=x onerror="document.title='ran'"></td><script>alert(1)</script><b>&amp;</b>`

async function openMonitoredPage(t) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 } })
  t.teardown(() => context.close())
  const page = await context.newPage()
  const [pageErrors, origins] = [[], new Set()]
  page.on('pageerror', ({ message }) => pageErrors.push(message))
  page.on(
    'console',
    (line) => /Content Security Policy|Trusted/.test(line.text()) && pageErrors.push(line.text()),
  )
  page.on('request', (request) => origins.add(new URL(request.url()).origin))
  return { page, pageErrors, origins }
}

async function openOperatorPage(t, { adminUrl, login, users }) {
  await users.setRole(login.name, 'test', 'operator')
  const opened = await openMonitoredPage(t)
  await opened.page.goto(adminUrl)
  await opened.page.getByLabel('Name').fill(login.name)
  await opened.page.getByLabel('Password').fill(login.password)
  await opened.page.getByRole('button', { name: 'Sign in' }).click()
  await opened.page.getByRole('region', { name: 'Links' }).waitFor()
  return opened
}

t.test(
  'an operator signs in, sees a discrepancy and opens its operation',
  { timeout: 120_000 },
  async (t) => {
    const scenario = await startConsole(t)
    const { adminUrl, login, shop, simulator } = scenario
    const { page, pageErrors, origins } = await openMonitoredPage(t)
    const getRegion = (name) => page.getByRole('region', { name, exact: true })
    const hasHorizontalOverflow = () => page.evaluate('document.documentElement.scrollWidth > innerWidth')
    async function signIn(password) {
      await page.getByLabel('Name').fill(login.name)
      await page.getByLabel('Password').fill(password)
      await page.getByRole('button', { name: 'Sign in' }).click()
    }

    await page.goto(adminUrl)
    await signIn('wrong password')
    await page.getByRole('alert').getByText('do not match').waitFor()
    await signIn(login.password)
    await page.getByText('Nothing needs attention').waitFor()
    t.match(await getRegion('Links').innerText(), /main\s+up.*1 of 1 signed on\s+Circuit\s+closed/s)

    await shop.pay()
    const discrepancy = await createDiscrepancy(scenario, { referenciaCliente: markup })
    await getRegion('Pending reversals').getByText('DISCREPANCIA').waitFor()
    t.match(await page.getByRole('status').innerText(), /Needs attention.*DISCREPANCIA/s, 'with no reload')
    t.match(await getRegion('Results').innerText(), /indeterminate\s+50%.*approved\s+50%/s)
    t.ok((await getRegion('Rate').locator('path.bars').boundingBox()).height > 0)
    await getRegion('Latency')
      .getByRole('img')
      .hover({ position: { x: 20, y: 20 } })
    t.match(await getRegion('Latency').innerText(), /\d\d:\d\d:\d\d\s+median\s+–/, 'hovering shows one slice')

    await page.keyboard.press('/')
    await page.keyboard.type(markup)
    await page.keyboard.press('Enter')
    const resultLink = getRegion('Operations').getByRole('link', { name: discrepancy.body.rrn })
    await resultLink.waitFor()
    t.equal(
      await getRegion('Operations').locator('bdi').textContent(),
      markup,
      'markup in a reference is text',
    )
    t.equal(await page.locator('main :is(img, script, b)').count(), 0)

    await resultLink.click()
    t.match(await getRegion('Operation').innerText(), markup)
    t.equal(await page.locator('main :is(img, script, b)').count(), 0)
    t.match(
      await getRegion('Timeline').innerText(),
      /0100 sent.*555555\d*\*+4444.*0110 received.*0400 sent.*0610 rec/s,
    )
    t.match(await getRegion('Reversal').innerText(), `reversal resolve ${getOperationId(discrepancy)}`)
    t.notMatch(await page.content(), new RegExp(`${pan}|5555555555554444`))

    await page.setViewportSize({ width: 360, height: 740 })
    t.notOk(await hasHorizontalOverflow(), 'an operation fits a phone')
    await page.getByRole('link', { name: 'Back to the overview' }).click()
    await simulator.stop()
    await getRegion('Links').getByText('down', { exact: true }).waitFor()
    t.notOk(await hasHorizontalOverflow(), 'the overview fits a phone')

    await page.getByRole('button', { name: 'Sign out' }).click()
    await page.waitForURL(/login/)
    await page.goto(`${adminUrl}/#/operation=${getOperationId(discrepancy)}`)
    await signIn(login.password)
    await getRegion('Timeline').waitFor()
    t.match(page.url(), getOperationId(discrepancy), 'a link to an operation survives signing in')

    await scenario.daemon.stop()
    await page.getByText('The gateway is not responding').waitFor()
    t.same(pageErrors, [])
    t.same([...origins], [adminUrl])
  },
)

t.test(
  'a merchant pays from the API reference, which contacts no other origin',
  { timeout: 120_000 },
  async (t) => {
    const { url, credentials } = await startScenario(t)
    const { page, pageErrors, origins } = await openMonitoredPage(t)
    await page.goto(`${url()}/docs`)
    await page.getByRole('textbox', { name: 'api-token' }).fill(credentials.apiKey)
    await page.getByRole('button', { name: 'SET', exact: true }).click()
    const [response] = await Promise.all([
      page.waitForResponse(`${url()}/v1/authorizations`),
      page.getByRole('button', { name: 'TRY', exact: true }).first().click(),
    ])
    const { estado, idAutorizacion } = await response.json()
    t.equal(estado, 'APROBADA')
    await page.getByText(idAutorizacion).first().waitFor()

    // The viewer ignores unknown options, so an upgrade can drop one unnoticed.
    const attributeNames = await page.locator('rapi-doc').evaluate((viewer) => viewer.getAttributeNames())
    t.same(
      attributeNames.filter((name) => !(name in viewerOptions.properties)),
      [],
    )
    t.same(pageErrors, [])
    t.same([...origins], [url()])
  },
)

t.test('an operator resolves a reversal, and a phone shows whole rows', { timeout: 120_000 }, async (t) => {
  const scenario = await startConsole(t)
  const { adminUrl, shop } = scenario
  const [first, second] = [await createDiscrepancy(scenario), await createDiscrepancy(scenario)]
  const { page, pageErrors } = await openOperatorPage(t, scenario)
  await page.getByRole('link', { name: second.body.rrn }).focus()

  const otherPage = await page.context().newPage()
  await otherPage.goto(`${adminUrl}/#/operation=${getOperationId(first)}`)
  await otherPage.getByRole('button', { name: 'Resolve' }).click()
  await otherPage.getByLabel('Evidence').fill('ticket 1234')
  await otherPage.keyboard.press('Enter')
  await otherPage.getByText('The reversal is confirmed').waitFor()
  await page.getByRole('link', { name: first.body.rrn }).waitFor({ state: 'detached' })
  t.equal(
    await page.evaluate('document.activeElement.textContent'),
    second.body.rrn,
    'the focus stays on its row',
  )

  const payment = await shop.pay({ monto: '1500000', moneda: '152' })
  await page.setViewportSize({ width: 390, height: 800 })
  await page.goto(`${adminUrl}/#/search=${payment.body.rrn}`)
  for (const name of ['COMPRA', 'shop', '1500000 CLP']) {
    const { x, width } = await page.getByText(name, { exact: true }).boundingBox()
    t.ok(x + width <= 390, `${name} is in view`)
  }
  await page.getByRole('link', { name: payment.body.rrn }).click()
  t.ok((await page.getByRole('region', { name: 'Operation', exact: true }).boundingBox()).y < 500)
  t.same(pageErrors, [])
})

t.test('an operator previews and applies a statement, and closes a case', { timeout: 120_000 }, async (t) => {
  const scenario = await startConsole(t, { issuer: { confirm: 'statement' } })
  const { id, rrn } = await createIndeterminatePayment(scenario)
  const unknownRows = Array.from({ length: 101 }, (_, index) => `${999_999_999_000 + index},5.00,840`)
  const csv = ['rrn,amount,currency', `${rrn},0.00,928`, ...unknownRows, ''].join('\n')
  const { page, pageErrors } = await openOperatorPage(t, scenario)
  const dialog = page.getByRole('dialog')
  const getButton = (name) => page.getByRole('button', { name, exact: true })
  const chooseFile = (text) =>
    dialog
      .getByLabel('File')
      .setInputFiles({ name: 'day.csv', mimeType: 'text/csv', buffer: Buffer.from(text) })
  async function submitForm(buttonName) {
    await getButton(buttonName).click()
    return dialog.locator('pre:focus').innerText()
  }
  const formatDayStart = (days) => `${Temporal.Now.plainDateISO('UTC').add({ days })}T00:00`

  await getButton('Upload statement').click()
  await chooseFile('no table')
  t.match(await submitForm('Preview'), 'Enter From and To')
  await dialog.getByLabel('From (UTC)').fill(formatDayStart(-1))
  t.match(await submitForm('Preview'), 'Enter both From and To')
  await dialog.getByLabel('To (UTC').fill(formatDayStart(2))
  t.match(await submitForm('Preview'), /rrn/)
  t.ok(await getButton('Apply').isDisabled(), 'an unreadable file cannot be applied')

  await chooseFile(csv)
  t.match(
    await submitForm('Preview'),
    /^Statement of main.*Differences: 101.*Apply would confirm 1.*5.00 USD.*1 more differences are not listed/s,
  )
  t.match(await scenario.shop.get(id), { estado: 'INDETERMINADA' })
  await dialog.getByLabel('To (UTC').fill(formatDayStart(3))
  t.ok(await getButton('Apply').isDisabled(), 'another period needs another preview')
  await submitForm('Preview')
  t.match(await submitForm('Apply'), /1 confirmed.*Cases opened: 101/s)
  t.ok(await getButton('Apply').isDisabled())
  t.match(await scenario.shop.get(id), { estado: 'REVERSADA' })
  t.match(await readAuditLog(scenario.gateway.store, 1), [{ actor: 'console:on-call', action: 'reconcile' }])

  await getButton('Close').click()
  await page.getByRole('link', { name: 'Cases' }).click()
  await page.getByText('The oldest 50 are shown').waitFor()
  const row = page.getByRole('row', { name: '999999999040' })
  await row.getByRole('button', { name: 'Close the case' }).click()
  await dialog.getByRole('textbox').fill('a fee')
  await page.keyboard.press('Enter')
  await row.waitFor({ state: 'detached' })
  t.ok((await page.getByText('The case is closed.').boundingBox()).y >= 0, 'the result is in view')
  t.same(pageErrors, [])
})

t.test("a phone shows a batch's whole amounts", { timeout: 120_000 }, async (t) => {
  const scenario = await startConsole(t, { issuer: { purchaseMti: '0200' } })
  await scenario.shop.pay({ monto: '1500000', moneda: '152' })
  await runCli(['settle', '--issuer', 'main', '--config', scenario.configPath])
  const { page } = await openOperatorPage(t, scenario)
  await page.setViewportSize({ width: 390, height: 800 })
  await page.getByRole('link', { name: 'Batches' }).click()
  const { x, width } = await page.getByText('-1500000').last().boundingBox()
  t.ok(x + width <= 390)
})
