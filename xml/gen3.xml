<!-- One Kinova Gen3 arm with a disk pad. Each link runs along its own z axis. -->
<mujoco model="gen3">
  <compiler angle="radian"/>

  <default>
    <geom type="capsule" size="0.046" rgba="0.9 0.9 0.92 1"/>
    <default class="large">
      <joint armature="0.2"/>
      <position kp="40" kv="25" forcerange="-39 39"/>
    </default>
    <default class="small">
      <joint armature="0.08"/>
      <position kp="15" kv="7" forcerange="-13 13"/>
    </default>
  </default>

  <!-- A roll joint turns about its link's own axis, so one capsule covers the links on both sides. -->
  <worldbody>
    <body name="mount">
      <inertial pos="0 0 0.084" mass="1.697" diaginertia="0.0046 0.0046 0.0021"/>
      <geom name="shoulder" fromto="0 0 0 0 0 0.2848"/>
      <body name="link1" pos="0 0 0.1564">
        <joint name="joint1" class="large" axis="0 0 1"/>
        <inertial pos="0 0 0.073" mass="1.377" diaginertia="0.0047 0.0047 0.0014"/>
        <body name="link2" pos="0 0 0.1284">
          <joint name="joint2" class="large" axis="0 1 0" range="-2.24 2.24"/>
          <inertial pos="0 0 0.100" mass="1.164" diaginertia="0.0112 0.0112 0.0010"/>
          <geom name="upper_arm" fromto="0 0 0 0 0 0.4208"/>
          <body name="link3" pos="0 0 0.2104">
            <joint name="joint3" class="large" axis="0 0 1"/>
            <inertial pos="0 0 0.118" mass="1.164" diaginertia="0.0110 0.0110 0.0010"/>
            <body name="link4" pos="0 0 0.2104">
              <joint name="joint4" class="large" axis="0 1 0" range="-2.57 2.57"/>
              <inertial pos="0 0 0.075" mass="0.930" diaginertia="0.0082 0.0082 0.0006"/>
              <geom name="forearm" fromto="0 0 0 0 0 0.3143"/>
              <body name="link5" pos="0 0 0.2084">
                <joint name="joint5" class="small" axis="0 0 1"/>
                <inertial pos="0 0 0.064" mass="0.678" diaginertia="0.0016 0.0016 0.0003"/>
                <body name="link6" pos="0 0 0.1059">
                  <joint name="joint6" class="small" axis="0 1 0" range="-2.09 2.09"/>
                  <inertial pos="0 0 0.045" mass="0.678" diaginertia="0.0017 0.0017 0.0004"/>
                  <!-- The round end stops at the flange; any longer and it pokes through the pad. -->
                  <geom name="hand" fromto="0 0 0 0 0 0.1214"/>
                  <body name="link7" pos="0 0 0.1059">
                    <joint name="joint7" class="small" axis="0 0 1"/>
                    <inertial pos="0 0 0.030" mass="0.500" diaginertia="0.0006 0.0006 0.0003"/>
                    <body name="pad" pos="0 0 0.0715">
                      <geom name="pad" type="cylinder" size="0.075 0.01" mass="0.3" rgba="0.9 0.35 0.1 1"/>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <!-- Capsules that meet at a pitch joint always overlap there. -->
  <contact>
    <exclude body1="mount" body2="link2"/>
    <exclude body1="link2" body2="link4"/>
    <exclude body1="link4" body2="link6"/>
  </contact>

  <actuator>
    <position name="joint1" class="large" joint="joint1"/>
    <position name="joint2" class="large" joint="joint2"/>
    <position name="joint3" class="large" joint="joint3"/>
    <position name="joint4" class="large" joint="joint4"/>
    <position name="joint5" class="small" joint="joint5"/>
    <position name="joint6" class="small" joint="joint6"/>
    <position name="joint7" class="small" joint="joint7"/>
  </actuator>
</mujoco>
