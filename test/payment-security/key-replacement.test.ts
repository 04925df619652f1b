import { readFileSync, writeFileSync } from 'node:fs'
import t from 'tap'
import { createSecurityModule } from '../../src/app/open-security.ts'
import { saveKey } from '../../src/payment-security/key-store.ts'
import { buildRequest } from '../acquirer/support.ts'
import { buildMacSettings, encryptPin, keys, signMessage, startSecureScenario } from './support.ts'

t.jobs = 2

t.test('a replaced key works as soon as it is stored', async (t) => {
  const { terminal, gateway, config } = await startSecureScenario(t, {
    issuer: { pin: { key: 'bank-pin' } },
    listener: { mac: buildMacSettings('shop-mac'), pin: { key: 'shop-pin' } },
  })
  const module = createSecurityModule(config, gateway.keyring, {})
  const hexByUsage = { mac: keys['shop-mac'].hex, pin: keys['shop-pin'].hex }
  for (const usage of ['mac', 'pin']) {
    hexByUsage[usage] = keys[`bank-${usage}`].hex
    const components = [Buffer.from(hexByUsage[usage], 'hex')]
    const handle = await module.importKey({ usage, algorithm: 'tdes' }, { type: 'components', components })
    await saveKey(gateway.store, { actor: 'test', action: 'key import', name: `shop-${usage}`, handle })
    const request = buildRequest({ 52: encryptPin(hexByUsage.pin, '1234') })
    t.equal(await terminal.sendForCode(signMessage(request, hexByUsage.mac)), '00', usage)
  }
})

t.test('a reload does not move an issuer to an exchanged key that is not stored', async (t) => {
  const { daemon, shop, configPath } = await startSecureScenario(t, {
    simulator: { mac: { algorithm: 'iso9797-3', key: keys['bank-mac'].hex } },
    issuer: { mac: buildMacSettings('bank-mac'), keyExchange: { kek: 'bank-zmk', target: 'mac' } },
  })
  t.equal(await daemon.reload(), null)
  writeFileSync(configPath, readFileSync(configPath, 'utf8').replace('bank-mac', 'absent'))
  t.match(await daemon.reload(), /issuers\[0\]\.mac cannot be used: key "absent" is not in the store/)
  t.equal((await shop.pay()).body.estado, 'APROBADA')
})
