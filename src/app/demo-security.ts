import type { Config } from '../config/load-config.ts'
import type { PayShieldSimulator } from '../hsm-sim/simulator.ts'
import { saveKey } from '../payment-security/key-store.ts'
import { systemClock } from '../runtime/clock.ts'
import { silentLogger } from '../runtime/logger.ts'
import { systemNetwork } from '../runtime/network.ts'
import type { Keyring } from '../security/keyring.ts'
import type { Store } from '../store/store.ts'
import { createSecurityModule } from './open-security.ts'
import { getCurrentActor } from './open-store.ts'

/** Public test keys. The BDK is that of the ANSI X9.24-1 test data. */
const keys = {
  'bank-mac': { usage: 'mac', keyType: 'zak', hex: '1A1A1A1A1A1A1A1A2C2C2C2C2C2C2C2C' },
  'bank-pin': { usage: 'pin', keyType: 'zpk', hex: '89ABCDEF0123456776543210FEDCBA98' },
  'bank-zmk': { usage: 'kek', keyType: 'zmk', hex: '4C4C4C4C4C4C4C4C2A2A2A2A2A2A2A2A' },
  'terminals-bdk': { usage: 'bdk', keyType: 'bdk', hex: '0123456789ABCDEFFEDCBA9876543210' },
} as const

/** The settings that `demo --hsm` adds to the simulator, the issuer and the listener. */
export const demoSecurity = {
  simulator: {
    mac: { algorithm: 'iso9797-3', key: keys['bank-mac'].hex },
    pin: { key: keys['bank-pin'].hex },
    keyExchange: { kek: keys['bank-zmk'].hex },
  },
  issuer: {
    mac: { algorithm: 'iso9797-3', key: 'bank-mac' },
    pin: { key: 'bank-pin' },
    keyExchange: { kek: 'bank-zmk' },
  },
  listener: { pin: { key: 'terminals-bdk', ksnField: 62 } },
} as const

/** A purchase with PIN 1234, as a terminal of `terminals-bdk` encrypts it. */
export const demoPinRequest = {
  mti: '0200',
  campos: {
    2: '4012345678909',
    3: '000000',
    4: '000000125000',
    49: '840',
    52: '1B9C1845EB993A7A',
    62: 'FFFF9876543210E00001',
  },
}

export async function importDemoKeys(
  config: Config,
  { store, keyring }: { store: Store; keyring: Keyring },
  device: PayShieldSimulator,
): Promise<void> {
  const dependencies = { clock: systemClock, network: systemNetwork, log: silentLogger }
  const module = createSecurityModule(config, keyring, dependencies)
  try {
    for (const [name, { usage, keyType, hex }] of Object.entries(keys)) {
      const source = { type: 'lmk', ...device.formKey(keyType, Buffer.from(hex, 'hex')) } as const
      const handle = await module.importKey({ usage, algorithm: 'tdes' }, source)
      await saveKey(store, { actor: getCurrentActor(), action: 'key import', name, handle })
    }
  } finally {
    await module.close()
  }
}
