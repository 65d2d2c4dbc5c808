<!-- A 6-joint industrial arm: roll, three parallel pitches, yaw, roll. Links run along z. -->
<mujoco model="arm">
  <compiler angle="radian"/>

  <default>
    <geom type="capsule" size="0.04" rgba="0.55 0.75 0.7 1"/>
    <joint armature="0.2" range="-2.6 2.6"/>
    <position kp="45" kv="27" forcerange="-60 60"/>
    <default class="wrist">
      <joint armature="0.08" range="-2 2"/>
      <position kp="16" kv="7" forcerange="-20 20"/>
    </default>
  </default>

  <worldbody>
    <body name="mount">
      <geom fromto="0 0 0 0 0 0.25" mass="2.5"/>
      <body name="turret" pos="0 0 0.15">
        <joint name="turret" axis="0 0 1"/>
        <inertial pos="0 0 0.06" mass="1.8" diaginertia="0.005 0.005 0.002"/>
        <body name="upper" pos="0 0 0.1">
          <joint name="shoulder" axis="0 1 0"/>
          <geom fromto="0 0 0 0 0 0.45" mass="3.2"/>
          <body name="fore" pos="0 0 0.45">
            <joint name="elbow" axis="0 1 0"/>
            <geom fromto="0 0 0 0 0 0.34" mass="1.9"/>
            <body name="wrist" pos="0 0 0.34">
              <joint name="pitch" class="wrist" axis="0 1 0"/>
              <inertial pos="0 0 0.02" mass="0.6" diaginertia="0.0008 0.0008 0.0005"/>
              <body name="hand" pos="0 0 0.04">
                <joint name="yaw" class="wrist" axis="1 0 0"/>
                <geom fromto="0 0 0 0 0 0.08" mass="0.7"/>
                <body name="flange" pos="0 0 0.13">
                  <joint name="roll" class="wrist" axis="0 0 1"/>
                  <geom name="pad" type="cylinder" size="0.075 0.01" mass="0.4" rgba="0.9 0.35 0.1 1"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <contact>
    <exclude body1="mount" body2="upper"/>
    <exclude body1="fore" body2="hand"/>
  </contact>

  <actuator>
    <position name="turret" joint="turret"/>
    <position name="shoulder" joint="shoulder"/>
    <position name="elbow" joint="elbow"/>
    <position name="pitch" joint="pitch" class="wrist"/>
    <position name="yaw" joint="yaw" class="wrist"/>
    <position name="roll" joint="roll" class="wrist"/>
  </actuator>
</mujoco>
